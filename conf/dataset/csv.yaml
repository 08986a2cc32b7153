# Your own table, in any format that docs/problems.md lists:
# dataset=csv dataset.path=days.csv dataset.x=MinTemp dataset.y=MaxTemp
name: csv
path: null
