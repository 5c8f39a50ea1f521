# Full-size networks and whole test sets, on short schedules. Meant for one GPU.
# Without one, the run is refused unless you set device=cpu.
device: cuda
extra_tables: [dvn_lengths, dvn_ablations]

classifiers:
  resnet34: &short {epochs: 40, batch_size: 256, schedule: one_cycle, learning_rate: 0.2}
  # This batch, like those of Glow and PixelCNN, is sized for a card of 8 GB in float32.
  densenet100: {<<: *short, batch_size: 128, learning_rate: 0.1, weight_decay: 0.0003}
  vgg13: {<<: *short, epochs: 30}
  resnet18: {<<: *short, epochs: 30}
  wrn16_8: {<<: *short, epochs: 15}
  wrn28_10: {<<: *short, epochs: 30}
  show_attend_tell: {epochs: 30}

dvn:
  recipe: &verifier {epochs: 30, batch_size: 256}
  lengths: *verifier
feature_verifier:
  recipe: {epochs: 30, batch_size: 256, learning_rate: 0.2}
glow:
  recipe: {epochs: 5, batch_size: 64}
pixelcnn:
  recipe: {epochs: 5, batch_size: 64}
captions:
  recipe: {epochs: 60}
  network: {text_recipe: {epochs: 40}}
