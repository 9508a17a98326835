# Copy this to .github/workflows/ in your own repository. It expects Foresight as a submodule in
# third_party/foresight, your scenarios in scenes/, and a bench.json to beat as ci/baseline.json.
name: Foresight
on: [push, pull_request]
permissions:
  contents: read

jobs:
  bench:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install ./third_party/foresight
      - name: Bench
        run: |
          foresight bench scenes --planners my_planner:Polite --seeds 0:50 --workers 2 --out results \
              --min success_rate=0.9 --max hard_collisions=0 --baseline ci/baseline.json --tolerance 0.04
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: bench
          path: results
