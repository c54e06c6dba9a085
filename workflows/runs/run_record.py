"""A recorded run, as the library gives it to its users."""

from workflows.core.trace import Trace


class RunRecord(Trace):
    """A run of a workflow, with its steps in the order in which they began. It shows itself in a notebook."""

    def _repr_html_(self) -> str:
        from workflows.render.environment import render
        from workflows.render.summary import run_view

        return render("notebook/run.html", view=run_view(self))
