# Two columns of Harrison and Rubinfeld's Boston housing data.
name: boston
path: bundled:boston.csv
x: LSTAT
y: MEDV
