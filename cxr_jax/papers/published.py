"""The papers' own figures, on their own data. They are only ever shown beside ours."""

SETS = ("d1", "d2", "d3")

# Paper 1: the row's name, accuracy in percent on D1 to D3, and millions of parameters.
ACCURACY_1 = {
    "inception_v3": ("Inception-v3", (65.55, 83.44, 80.95), 26),
    "resnet50": ("ResNet50", (62.24, 74.15, 67.58), 36.6),
    "densenet121": ("DenseNet121", (64.61, 80.40, 75.86), 11),
    "inception_resnet_v2": ("Inception-ResNet-v2", (68.10, 83.93, 84.35), 57),
    "mobilenet": ("MobileNet", (67.33, 82.35, 84.16), 7),
    "efficientnet_b0": ("EfficientNet-B0", (56.03, 81.82, 72.87), 12),
    "attn_vgg16": ("Attention-VGG16", (79.58, 85.43, 87.49), 18),
    "attn_vgg19": ("Attention-VGG19", (74.84, 82.83, 85.00), 21.2),
    "coronet": ("CoroNet", (76.82, 80.60, 83.41), 33),
    "luz": ("Luz et al.", (47.51, 84.29, 79.96), 4),
    "ncovnet": ("nCOVnet", (62.95, 70.62, 67.67), 0.1),
}
TABLE_6 = tuple(ACCURACY_1)[:8]
TABLE_7 = ("coronet", "luz", "ncovnet", "attn_vgg16")

# Tables 8 to 10: precision, recall and F-score.
CLASS_WISE = {
    "d1": {
        "Covid-19": (0.91, 0.77, 0.83),
        "No_findings": (0.90, 0.68, 0.77),
        "Pneumonia": (0.71, 0.90, 0.79),
    },
    "d2": {
        "Covid": (0.92, 0.95, 0.93),
        "Normal": (0.89, 0.95, 0.92),
        "Pneumonia_bacterial": (0.76, 0.87, 0.81),
        "Pneumonia_viral": (0.84, 0.64, 0.72),
    },
    "d3": {
        "Covid": (0.89, 0.92, 0.90),
        "No_findings": (0.96, 0.96, 0.96),
        "Normal": (0.86, 0.96, 0.90),
        "Pneumonia_bacterial": (0.79, 0.83, 0.81),
        "Pneumonia_viral": (0.84, 0.66, 0.74),
    },
}

TABLE_11 = {
    "attn_only_vgg16_d1": ("Attention module alone", 45.20),
    "conv_only_vgg16_d1": ("Convolution module alone", 75.25),
    "attn_vgg16_d1": ("Both", 79.58),
}

# Paper 2, Tables 2 and 4: the row's name, accuracy in percent, MCC and F-score.
NETWORKS_2 = {
    "renet2": ("COVID-RENet-2", 98.14, 0.96, 0.98),
    "renet1": ("COVID-RENet-1", 98.06, 0.96, 0.98),
    "resnet18_covid_healthy": ("ResNet18", 97.13, 0.95, 0.97),
    "vgg16_covid_healthy": ("VGG16", 97.05, 0.94, 0.97),
    "inception_v3_covid_healthy": ("Inception-v3", 96.51, 0.93, 0.96),
    "densenet201_covid_healthy": ("DenseNet201", 96.51, 0.93, 0.96),
    "googlenet_covid_healthy": ("GoogLeNet", 96.51, 0.93, 0.96),
    "xception_covid_healthy": ("Xception", 96.43, 0.93, 0.96),
    "resnet50_covid_healthy": ("ResNet50", 97.05, 0.94, 0.97),
    "squeezenet_covid_healthy": ("SqueezeNet", 96.51, 0.93, 0.96),
}
RENETS = ("renet2", "renet1")
TABLE_2 = tuple(NETWORKS_2)[:4]
TABLE_4 = RENETS + tuple(NETWORKS_2)[4:]

# Table 3, as printed: a linear SVM on each network's features.
SVM_2 = {
    "renet2": (98.29, 0.97, 0.98),
    "renet1": (98.14, 0.96, 0.98),
    "resnet18_covid_healthy": (97.57, 0.95, 0.97),
    "vgg16_covid_healthy": (97.13, 0.94, 0.97),
}
DCFS_ACCURACY = 98.53  # from the authors' repository
