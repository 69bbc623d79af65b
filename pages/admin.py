from trustguard.services.team import list_members
from trustguard.ui.access import visit
from trustguard.ui.team import show_team
from trustguard.ui.tokens import show_tokens
from trustguard.ui.widgets import page_header

context = visit()
page_header("Admin")
show_team(context, list_members(context))
if not context.actor.sandbox:
    show_tokens(context)
