# Keeps a coding agent going until the tests pass. Apply agents.yaml, and run this from the project to mend.
goal: Make the test suite pass, without changing the tests
agent: second-opinion
rubric:
  - text: The tests pass
    check: {run: pytest -q}
  - text: The tests are untouched
    check: {unchanged: "tests/**"}
budget: $5
max_iterations: 5
