/** As large as a real Knative pod, whose queue-proxy container has about forty variables. */
export const FULL_SIZE_POD = {
  containers: [
    { name: 'user-container', image: 'app' },
    {
      name: 'queue-proxy',
      image: 'queue',
      ports: [{ name: 'http-autometric', containerPort: 9090 }],
      env: Array.from({ length: 40 }, (_, i) => ({
        name: `SERVING_SETTING_${i}`,
        value: `value-of-setting-${i}`,
      })),
    },
  ],
};
