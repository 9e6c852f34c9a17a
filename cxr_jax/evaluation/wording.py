"""How the statistics were computed, in sentences for a paper's Methods."""

INTERVALS = (
    "All intervals are 95% and take the patient as the unit. Sensitivity, specificity, predictive "
    "values and accuracy have exact (Clopper–Pearson) intervals, on an effective sample size where "
    "a patient has several images. The AUC's interval is a binomial (Jeffreys) one on the "
    "effective sample size that DeLong's variance gives, with a cautious prior where errors are "
    "few. Likelihood ratios combine the exact intervals (MOVER), calibration slope and intercept "
    "come from logistic regression, and balanced accuracy, F1 and MCC have intervals from a "
    "Bayesian bootstrap of patients."
)

COMPARISON = (
    "Differences are paired on the same images, with the patient as the unit. AUCs are compared by "
    "DeLong's method with Student's t. Sensitivity, specificity and accuracy are compared by "
    "McNemar's exact test with Fay and Lumbard's matching interval, on an effective sample size "
    "where a patient has several images. Balanced accuracy, F1 and MCC are compared by a Bayesian "
    "bootstrap of patients. P-values are two-sided and not corrected for multiple comparisons."
)
