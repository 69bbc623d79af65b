from trustguard.services.scoring.scorers import list_scorers
from trustguard.ui.auth.access import visit
from trustguard.ui.components.widgets import page_header
from trustguard.ui.home import preload_charts, show_contents, show_model, show_steps

context = visit()
page_header(
    "Demo workspace" if context.workspace.demo else "Your workspace",
    "Score a transaction, see why, and get a risk report that cites regulation.",
)
show_steps(context)
scorers = list_scorers(context)
for scorer in [scorer for scorer in scorers if scorer.live] or scorers[:1]:
    show_model(context, scorer)
show_contents(context)
preload_charts()
