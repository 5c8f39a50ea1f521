# In this folder: `oodrepro run leaderboard`. It uses the scores stored in results/.
# The table is results/reference/tables/leaderboard_cifar10_resnet34.md.

own:
  losses:
    # The temperature is the one that Wei et al. (2022) give for CIFAR-10.
    logit_norm: {code: pytorch_ood.loss:LogitNorm, settings: {t: 0.04}, title: LogitNorm}

preset: reference
seeds: [0, 1, 2]
datasets: [cifar10]
backbones: [resnet34]
methods: [msp, energy, max_logit, knn, relative_mahalanobis]
negatives: [cifar100, tinyimagenet_smooth, svhn, lsun_resize, isun]
