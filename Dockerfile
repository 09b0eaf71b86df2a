# Pinned, so that a release runs on the Node that was tested. .ci/run reads the version from here.
ARG BASE=docker.io/library/node:24.16.0-bookworm-slim@sha256:2c87ef9bd3c6a3bd4b472b4bec2ce9d16354b0c574f736c476489d09f560a203

# The bundle is plain JavaScript, so one native build serves every target platform.
FROM --platform=$BUILDPLATFORM $BASE AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.mjs scripts/
COPY src src
RUN node scripts/build.mjs /app/tidegate.mjs

FROM $BASE
COPY LICENSE /app/
COPY --from=build /app /app
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080 9090
# The V8 flags are those of scripts/build.mjs. A Deployment can override these two.
ENV NODE_OPTIONS=--max-semi-space-size=4
ENV MALLOC_ARENA_MAX=1
# Node reads the container's memory limit. The other 30 % are for code, buffers and young objects.
# With no arguments this runs the controller, so an Operator install needs only the image.
ENTRYPOINT ["node", "--no-wasm-tier-up", "--no-wasm-dynamic-tiering", "--heap-growing-percent=30", "--no-allocation-site-pretenuring", "--no-parallel-scavenge", "--no-maglev", "--max-old-space-size-percentage=70", "/app/tidegate.mjs"]
