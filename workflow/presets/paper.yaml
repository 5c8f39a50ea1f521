# The full reproduction. Every other setting keeps its default, which follows the papers.
# Without a GPU, the run is refused unless you set device=cpu.
device: cuda
protocol: lee
extra_tables: [dvn_lengths, dvn_ablations]
seeds: [0, 1, 2]
extra_negatives:
  [isun, tinyimagenet_crop, lsun_crop, gaussian_noise, uniform_noise, fgsm, bim, deepfool, cw]
