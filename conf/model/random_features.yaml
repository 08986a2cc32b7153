# One hidden layer that keeps its random start. Only the output layer is fitted.
name: random_features
_target_: uat.models.random_features.module
steepness: 2.0 # the usual length of a feature's weights, with each input scaled to [-1, 1]
