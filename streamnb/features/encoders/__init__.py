"""An encoder is a pretrained network that turns a text into a vector. It needs the extra `streamnb[meaning]`."""
