"""`python -m workflows.doctor`: what hardware torch sees, and which model `auto` takes."""
