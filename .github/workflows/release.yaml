name: Release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  ci:
    uses: ./.github/workflows/ci.yaml
  publish:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
      # For npm's trusted publishing, which needs no stored token.
      id-token: write
    env:
      IMAGE: ghcr.io/${{ github.repository }}
      SOURCE: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      # Helm reads Docker's login too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: node build.js
      - run: .ci/release pack "$GITHUB_REF_NAME" "$IMAGE" "$SOURCE" "$RUNNER_TEMP/release"
      - run: .ci/release publish "$GITHUB_REF_NAME" "$IMAGE" "$SOURCE" "$RUNNER_TEMP/release"
