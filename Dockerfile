FROM node:22-bookworm-slim AS build
WORKDIR /source
COPY . .
RUN node scripts/setup.js && npm pack --ignore-scripts --pack-destination /tmp \
  && mkdir /app && tar -xzf /tmp/flashgate-*.tgz --strip-components 1 -C /app \
  && cp package-lock.json /app && cd /app && npm pkg delete devDependencies \
  && npm install --omit=dev --legacy-peer-deps --ignore-scripts --no-audit

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app .
USER node
ENV HOST=0.0.0.0 NODE_ENV=production
EXPOSE 4000
HEALTHCHECK --interval=5s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT ?? 4000}/readyz`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["node", "dist/src/cli/main.js"]
CMD ["serve"]
