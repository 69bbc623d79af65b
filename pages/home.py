from trustguard.services.scoring.scorers import list_scorers
from trustguard.ui.auth.access import visit
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.desk.common import mark_demo
from trustguard.ui.guide import offer_guides
from trustguard.ui.home import preload_charts, show_contents, show_day, show_models, show_purpose, show_steps

context = visit()
with title_bar("Demo workspace" if context.workspace.demo else "Your workspace"):
    mark_demo(context)
show_purpose(context)
scorers = list_scorers(context)
show_day(context, scorers)
offer_guides(context)
show_steps(context)
show_models(context, scorers)
show_contents(context)
preload_charts()
