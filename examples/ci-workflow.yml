# A GitHub Actions workflow that releases or blocks a persona. Copy it to .github/workflows/persona.yml,
# and change the three places marked CHANGE.
name: persona

on: [pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  behavior:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # CHANGE: install stillme from your copy of it, a wheel or a git URL.
      - run: pip install .

      # CHANGE: start your product, and wait until it listens.
      - name: Start the product
        run: |
          python examples/alex_server.py --port 8000 > product.log 2>&1 &
          curl --silent --output /dev/null --retry 60 --retry-delay 5 --retry-connrefused http://127.0.0.1:8000/chat

      # Earlier runs, so that the report shows what changed. Their replies never count toward this verdict.
      - uses: actions/cache/restore@v4
        with:
          path: outputs
          key: persona-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: persona-

      - name: Send the cases
        id: send
        run: >-
          stillme get_response --benchmark behavior --test_model product
          --target_url http://127.0.0.1:8000/chat --repeats 3

      # Runs even when some calls failed, and fails the job unless the verdict is `released`.
      # CHANGE: name your judge. Add --judge_report once tools/check_judge.py has measured it.
      - name: Judge them
        if: ${{ !cancelled() && steps.send.outcome != 'skipped' }}
        run: stillme evaluate --test_model product --dialogue_turn 1 --judge_model deepseek-chat
        env:
          OPENAI_BASE_URL: https://api.deepseek.com/v1
          OPENAI_API_KEY: ${{ secrets.JUDGE_API_KEY }}

      - uses: actions/cache/save@v4
        if: always()
        with:
          path: outputs
          key: persona-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: persona-results
          path: |
            outputs/
            product.log
