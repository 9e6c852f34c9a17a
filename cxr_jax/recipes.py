"""Each training recipe, stated once. The files in configs/ say only what differs from these."""

from ml_collections import ConfigDict

from cxr_jax.config import make_config


def paper1(model: str, source: str) -> ConfigDict:
    """Sitaula and Hossain's Table 4."""
    return make_config(
        {
            "data": {"source": source, "paper_source": source, "image_size": 150},
            "model.name": model,
            "augment": {
                "rotation": 50,
                "shift": 0.2,
                "shear": 0.25,
                "zoom": 0.1,
                "intensity": 20 / 255,
                "flip_horizontal": True,
                "flip_vertical": True,
            },
            "train": {"epochs": 60, "batch_size": 12, "schedule": "step", "class_weights": "none"},
            "report.decision": "largest",
        }
    )


def paper1_comparison(model: str, source: str) -> ConfigDict:
    """Their Table 5."""
    epochs = 60 if model == "resnet50" else 40
    return make_config(paper1(model, source), {"train": {"epochs": epochs, "batch_size": 10}})


def paper2(model: str, head: str = "default") -> ConfigDict:
    """Khan et al.'s sections 2.2 and 2.6."""
    return make_config(
        {
            "data": {"source": "covid_healthy", "paper_source": "covid_healthy", "image_size": 224},
            "split": {"scheme": "holdout_kfold", "test": 0.2, "folds": 5},
            "model": {"name": model, "head": head},
            "augment": {
                "rotation": 180,
                "shear": 0.05,
                "min_scale": 0.5,
                "flip_horizontal": True,
                "fill": "zero",
            },
            "train": {
                "epochs": 10,
                "batch_size": 16,
                "optimizer": "sgd",
                "momentum": 0.95,
                "weight_decay": 5e-4,
                "class_weights": "none",
            },
            "report.decision": "largest",
        }
    )


def gentle() -> ConfigDict:
    """For training a whole network: augmentation that keeps the anatomy upright, and one cosine cycle."""
    return make_config(
        {
            "augment": {"rotation": 10, "shift": 0.05, "zoom": 0.1, "intensity": 0.05},
            "train.schedule": "cosine",
        }
    )


def frozen_features(model: str, image_size: int) -> ConfigDict:
    """A linear head on features that are computed once, refitted with the validation part."""
    return make_config(
        {
            "data": {"source": "d1", "image_size": image_size},
            "model": {"name": model, "freeze_backbone": True},
            "train": {
                "epochs": 30,
                "batch_size": 32,
                "optimizer": "sgd",
                "learning_rate": 2.0,
                "weight_decay": 1e-4,
                "schedule": "cosine",
                "refit": "auto",
            },
        }
    )


def texture() -> ConfigDict:
    return make_config(
        frozen_features("pyramid_wide", 320),
        {"train.label_smoothing": 0.1, "report.decision": "largest"},
    )


def quick() -> ConfigDict:
    """A head on the patches of a frozen DINOv2 that sees only the lungs."""
    return make_config(
        frozen_features("lung_dinov2_small", 224),
        {
            "data.focus": "auto",
            "augment.opacities": "auto",
            "train": {
                "epochs": 12,
                "learning_rate": 24.0,
                "weight_decay": 5e-5,
                "class_weights": "balanced",
            },
        },
    )


def best() -> ConfigDict:
    """At the model's own, larger size, and with a copy of each image."""
    return make_config(quick(), {"data.image_size": 0, "augment.copies": -1, "train.epochs": 8})


def finetune() -> ConfigDict:
    """`best`'s head, and then adapters in every dense layer of the backbone."""
    return make_config(
        best(),
        {
            "model": {"freeze_backbone": False, "adapter_rank": 8},
            # What lies outside the lungs must stay 0, so brightness is left to the copies.
            "augment": {"rotation": 10, "shift": 0.05, "zoom": 0.1, "fill": "zero"},
            "train": {
                "epochs": 8,
                "batch_size": 16,
                "optimizer": "adam",
                "learning_rate": 6e-4,
                "weight_decay": 0,
            },
        },
    )
