name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # The tests make network and mount namespaces.
      options: --privileged
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -qq -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: bash .ci/run
      - run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            build/verbena_*.deb
            build/verbena-*.tar.gz

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./
      - run: sudo apt-get update -qq && sudo apt-get install -qq -y rdmacm-utils
      - run: |
          verbena run -- rping -s -p 7174 -V -C 10 &
          verbena wait 7174
          verbena run -- rping -c -a 127.0.0.1 -p 7174 -V -C 10
          wait $!
