# The enhancer node's defaults. Copy this file, change it, and pass it as params_file:=...
/**:
  ros__parameters:
    model: sarm      # a shipped model's name, or a model file
    device: auto     # auto, cpu, cuda or cuda:N
    strength: 1.0    # 0 leaves the picture as it is
    clarity: 1.0     # 0 corrects colour only; 2 shows all that can be shown
    smoothing: 0.4   # seconds; 0 turns smoothing over time off
    bypass: false    # publish the camera's frames as they are
    jpeg_quality: 95 # of camera/enhanced/compressed, 1 to 100
    image_transport: auto  # raw, compressed, or auto: raw if the camera publishes it
    stereo: false    # enhance left/image_raw and right/image_raw with one correction
    direct: false    # run the network on the whole frame: far slower
