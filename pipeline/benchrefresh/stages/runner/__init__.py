"""Running the stages: Prefect, DVC, the plan, the status and a new project."""
