from trustguard.balancing.gan.recipes import gan_recipe
from trustguard.services.jobs.runs import list_jobs
from trustguard.services.modelling.gan import gan_job
from trustguard.ui.auth.access import visit
from trustguard.ui.components.widgets import title_bar
from trustguard.ui.modelling.datasets import choose_dataset
from trustguard.ui.modelling.gan import choose_gan_run, offer_start, show_introduction, show_run
from trustguard.ui.modelling.training import show_no_dataset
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
