import { describe, expect, test } from 'vitest';
import { collectGarbage } from '../../src/sandbox/api/garbage-collector.ts';
import { ApiServer } from '../../src/sandbox/api/server.ts';
import { VirtualClock } from '../support/virtual-clock.ts';

const PATH = '/apis/apps/v1/namespaces/apps/deployments';

function setUp() {
  const clock = new VirtualClock();
  const server = new ApiServer(clock);
  const call = (method: string, path: string, body?: unknown) => {
    const response = server.handle({ method, path, body: JSON.stringify(body) });
    return { http: response.status, ...JSON.parse(response.body) };
  };
  const create = (name: string, metadata = {}, replicas = 1) =>
    call('POST', PATH, { metadata: { name, ...metadata }, spec: { replicas } });
  const watch = (query: string) => {
    const seen: string[] = [];
    server.watch(`${PATH}?watch=true&${query}`, {
      line(text) {
        const { type, object } = JSON.parse(text);
        seen.push(`${type} ${object.metadata.name ?? object.code ?? ''}`.trim());
      },
      end: () => seen.push('end'),
    });
    return seen;
  };
  return { clock, server, call, create, watch };
}

const names = (list: { items: { metadata: { name: string } }[] }) =>
  list.items.map((item) => item.metadata.name);

describe('objects', () => {
  test('a name is taken once, and gets a new uid when it is used again', () => {
    const { call, create } = setUp();
    const first = create('a');
    expect(create('a')).toMatchObject({ http: 409, reason: 'AlreadyExists' });
    call('DELETE', `${PATH}/a`);
    expect(call('GET', `${PATH}/a`).http).toBe(404);
    expect(create('a').metadata.uid).not.toBe(first.metadata.uid);
  });

  test('an update from an old version is a conflict', () => {
    const { call, create } = setUp();
    const { metadata } = create('a');
    expect(call('PUT', `${PATH}/a`, { metadata, spec: { replicas: 2 } }).http).toBe(200);
    expect(call('PUT', `${PATH}/a`, { metadata, spec: { replicas: 3 } }).http).toBe(409);
  });

  test('status goes only through its subresource, and only spec moves the generation', () => {
    const { call, create } = setUp();
    create('a');
    const patch = [
      { op: 'add', path: '/spec/replicas', value: 5 },
      { op: 'add', path: '/status', value: { ready: 5 } },
    ];
    expect(call('PATCH', `${PATH}/a/status`, patch)).toMatchObject({
      metadata: { generation: 1 },
      spec: { replicas: 1 },
      status: { ready: 5 },
    });
    expect(call('PATCH', `${PATH}/a`, [patch[0], { ...patch[1], value: {} }])).toMatchObject({
      metadata: { generation: 2 },
      spec: { replicas: 5 },
      status: { ready: 5 },
    });
  });

  test('a write that changes nothing keeps the version', () => {
    const { call, create } = setUp();
    const { metadata } = create('a');
    const same = call('PATCH', `${PATH}/a`, [{ op: 'add', path: '/spec/replicas', value: 1 }]);
    expect(same.metadata).toEqual(metadata);
  });

  test('a Scale has an empty spec at zero, and a failed test is a 422', () => {
    const { call, create } = setUp();
    create('a', {}, 0);
    const wake = [
      { op: 'test', path: '/spec', value: {} },
      { op: 'add', path: '/spec/replicas', value: 2 },
    ];
    expect(call('PATCH', `${PATH}/a/scale`, wake).spec).toEqual({ replicas: 2 });
    expect(call('PATCH', `${PATH}/a/scale`, wake).http).toBe(422);
    expect(call('GET', `${PATH}/a`).spec).toEqual({ replicas: 2 });
  });

  test.each([
    ['GET', '/nowhere', undefined, 404],
    ['GET', `${PATH}?labelSelector=a%3E1`, undefined, 400],
    ['POST', PATH, '{', 400],
    ['POST', PATH, '{"metadata":{}}', 422],
    ['PATCH', `${PATH}/a`, '[{"op":"move","path":"/spec"}]', 400],
    ['PATCH', `${PATH}/a`, '[{"op":"add","path":"/no/parent","value":1}]', 422],
    ['PATCH', `${PATH}/a/scale`, '[{"op":"add","path":"/spec/replicas","value":-1}]', 422],
  ])('%s %s with %s gets %i', (method, path, body, status) => {
    const { server, create } = setUp();
    create('a');
    expect(server.handle({ method, path, body }).status).toBe(status);
  });

  test('a dependent goes after its owner, as does one made too late', async () => {
    const { clock, server, call, create } = setUp();
    collectGarbage(server.store, clock, () => 10);
    const [gone, stays] = [create('gone'), create('stays')].map(({ metadata: { uid } }) => ({
      uid,
    }));
    create('child', { ownerReferences: [gone] });
    create('shared', { ownerReferences: [gone, stays] });
    call('DELETE', `${PATH}/gone`);
    await clock.advance(10);
    create('late', { ownerReferences: [gone] });
    await clock.advance(10);
    expect(names(call('GET', PATH))).toEqual(['stays', 'shared']);
  });
});

describe('lists', () => {
  test.each([
    ['labelSelector', 'tier', ['web', 'db']],
    ['labelSelector', '!tier', ['bare']],
    ['labelSelector', 'tier=web', ['web']],
    ['labelSelector', 'tier,tier!=web', ['db']],
    ['labelSelector', 'tier in (web, cache),tier notin (db)', ['web']],
    ['fieldSelector', 'metadata.name=db', ['db']],
  ])('%s %s', (parameter, selector, expected) => {
    const { call, create } = setUp();
    for (const tier of ['web', 'db']) create(tier, { labels: { tier } });
    create('bare');
    call('POST', PATH.replace('/apps/deployments', '/other/deployments'), {
      metadata: { name: 'db' },
    });
    const list = call('GET', `${PATH}?${parameter}=${encodeURIComponent(selector)}`);
    expect(names(list)).toEqual(expected);
  });

  test('pages show one moment, until a compaction', () => {
    const { server, call, create } = setUp();
    for (const name of 'abcde') create(name);
    const first = call('GET', `${PATH}?limit=2`);
    call('DELETE', `${PATH}/c`);
    const second = call('GET', `${PATH}?limit=2&continue=${first.metadata.continue}`);
    expect([...names(first), ...names(second)]).toEqual(['a', 'b', 'c', 'd']);
    expect(second.metadata.resourceVersion).toBe(first.metadata.resourceVersion);
    server.compact();
    expect(call('GET', `${PATH}?limit=2&continue=${second.metadata.continue}`).http).toBe(410);
  });
});

describe('watches', () => {
  test('resume from a version, with bookmarks, until their time is up', async () => {
    const { clock, call, create, watch } = setUp();
    const from = create('a').metadata.resourceVersion;
    create('b');
    const seen = watch(`resourceVersion=${from}&allowWatchBookmarks=true&timeoutSeconds=90`);
    call('DELETE', `${PATH}/a`);
    await clock.advance(90_000);
    create('c');
    expect(seen).toEqual(['ADDED b', 'DELETED a', 'BOOKMARK', 'BOOKMARK', 'end']);
    expect(clock.pendingTimers).toBe(0);
  });

  test('an object that leaves the selection is deleted', () => {
    const { call, create, watch } = setUp();
    create('a', { labels: { tier: 'web' } });
    const seen = watch('labelSelector=tier');
    call('PATCH', `${PATH}/a`, [{ op: 'add', path: '/metadata/labels', value: {} }]);
    expect(seen).toEqual(['ADDED a', 'DELETED a']);
  });

  test('a version from before a compaction, or too many changes ago, gets 410', () => {
    const { server, call, create, watch } = setUp();
    const compacted = create('a').metadata.resourceVersion;
    server.compact();
    expect(watch(`resourceVersion=${compacted}`)).toEqual(['ERROR 410', 'end']);
    const listed = call('GET', PATH).metadata.resourceVersion;
    expect(watch(`resourceVersion=${listed}`)).toEqual([]);
    for (let i = 0; i <= 10_000; i++) create(`app${i}`);
    expect(watch(`resourceVersion=${listed}`)).toEqual(['ERROR 410', 'end']);
  });
});
