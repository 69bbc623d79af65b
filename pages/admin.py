from trustguard.services.admin.team import list_members
from trustguard.ui.admin.notifications import show_notifications
from trustguard.ui.admin.team import show_team
from trustguard.ui.admin.tokens import show_tokens
from trustguard.ui.auth.access import visit
from trustguard.ui.components.widgets import page_header

context = visit()
page_header("Admin")
show_team(context, list_members(context))
if not context.actor.sandbox:
    show_tokens(context)
    show_notifications(context)
