# Every key is optional.
inputs:
  image: [batch, 1, 28, 28]  # a number in place of `batch` would pin it
variants: [original, int8]
quantization:
  min_sqnr_db: 25            # layers stay in float until the logits keep this much
