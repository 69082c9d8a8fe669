"""What is known of each language's test runners. `procedure.py` is the place to start, and `listed.py` lists them."""
