FROM node:24-alpine AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY build.js tsconfig.json ./
COPY src src
RUN node build.js --prepare

FROM node:24-alpine
# The .mjs ending makes it a module without a package.json beside it.
COPY --from=build /build/dist/csv-sync.js /opt/csv-sync.mjs
RUN ln -s /opt/csv-sync.mjs /usr/local/bin/csv-sync
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["csv-sync"]
CMD ["run"]
