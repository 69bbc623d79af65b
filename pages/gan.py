from trustguard.balancing.gan.recipes import gan_recipe
from trustguard.services.gan import gan_job
from trustguard.services.jobs import list_jobs
from trustguard.ui.access import visit
from trustguard.ui.datasets import choose_dataset
from trustguard.ui.gan import choose_gan_run, offer_start, show_introduction, show_run
from trustguard.ui.training import show_no_dataset
from trustguard.ui.widgets import title_bar
from trustguard.workspace import datasets

context = visit()
stored, runs = datasets.listed(context.workspace), list_jobs(context, gan_job, limit=None)
recipe = gan_recipe()
with title_bar("GAN"):
    if stored:
        recipe = offer_start(context, choose_dataset(stored), busy=any(run.running for run in runs))

if not stored:
    show_no_dataset(context)
if runs:
    job = choose_gan_run(context, runs)
    show_run(context, job, recipe)
else:
    show_introduction(recipe)
