# Set the repository's variable GPUFUZZ_BACKENDS, such as "builtin:cuda torch:cuda", and give the
# runners the label gpu. docs/nightly.md has the rest.
name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      backends:
        description: Backends, with blanks between them
      time:
        description: The search on each backend
        default: 1h

permissions:
  contents: read

concurrency:
  group: nightly

env:
  BACKENDS: ${{ inputs.backends || vars.GPUFUZZ_BACKENDS }}
  SEARCH_TIME: ${{ inputs.time || vars.GPUFUZZ_TIME || '1h' }}
  GPUFUZZ_PYTHON: ${{ vars.GPUFUZZ_PYTHON }}

jobs:
  shard:
    if: inputs.backends || vars.GPUFUZZ_BACKENDS || github.event_name == 'workflow_dispatch'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 720
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The run's id is a fresh seed that all shards share. With exec, a cancellation reaches the
      # script, which then writes its reports.
      - name: Canary, corpus and campaign
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          read -ra backends <<<"$BACKENDS"
          exec ci/nightly --out gpufuzz-nightly --seed "$GITHUB_RUN_ID" --shard "$SHARD" \
            --time "$SEARCH_TIME" "${backends[@]}"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: gpufuzz-nightly
          overwrite: true

  report:
    needs: shard
    if: always() && needs.shard.result != 'skipped'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: gpufuzz-nightly
          merge-multiple: true
      - name: Merge the shards
        run: |
          read -ra backends <<<"$BACKENDS"
          ci/nightly --merge --out gpufuzz-nightly "${backends[@]}"
      - name: Show the verdict
        if: always()
        run: cat gpufuzz-nightly/report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: gpufuzz-nightly/report
          overwrite: true
