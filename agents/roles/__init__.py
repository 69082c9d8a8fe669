"""The model as planner, worker, evaluator, verifier, summariser and classifier."""
