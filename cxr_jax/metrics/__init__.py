"""Statistics of predictions, each with a 95% interval that takes the patient as its unit."""

TITLES = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "average_precision": "Average precision",
    "sensitivity_at_70_specificity": "Sensitivity at 70% specificity",
    "specificity_at_90_sensitivity": "Specificity at 90% sensitivity",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "prevalence": "Prevalence",
    "mean_risk": "Mean predicted risk",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "mcc": "MCC",
}
