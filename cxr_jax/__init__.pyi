# The names that __init__.py imports on first use, for editors and type checkers.
from cxr_jax import cache as cache
from cxr_jax import ops as ops
from cxr_jax import recipes as recipes
from cxr_jax.config import load_config as load_config
from cxr_jax.config import make_config as make_config
from cxr_jax.data.decode import read_image as read_image
from cxr_jax.errors import UserError as UserError
from cxr_jax.inference.predictor import Predictor as Predictor
from cxr_jax.inference.restoring import restore as restore
from cxr_jax.library.data import Data as Data
from cxr_jax.library.data import load_data as load_data
from cxr_jax.library.evaluating import calibrate as calibrate
from cxr_jax.library.evaluating import compare_runs as compare_runs
from cxr_jax.library.evaluating import evaluate as evaluate
from cxr_jax.library.models import pretrained_model as pretrained_model
from cxr_jax.library.papers import reproduce as reproduce
from cxr_jax.library.pictures import explain as explain
from cxr_jax.library.pictures import segment as segment
from cxr_jax.library.results import Evaluation as Evaluation
from cxr_jax.library.results import Result as Result
from cxr_jax.library.sets import audit_source as audit_source
from cxr_jax.library.sets import prepare as prepare
from cxr_jax.library.training import crossvalidate as crossvalidate
from cxr_jax.library.training import train as train
from cxr_jax.models.layers import Activation as Activation
from cxr_jax.models.registry import create_model as create_model
from cxr_jax.models.registry import register_backbone as register_backbone
from cxr_jax.models.registry import register_model as register_model
from cxr_jax.process import tune_process as tune_process
from cxr_jax.workflows.export import export as export
from cxr_jax.workflows.segment import lung_mask as lung_mask

__version__: str
