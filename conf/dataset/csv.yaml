# Your own table, as text or xlsx: dataset=csv dataset.path=days.csv dataset.x=MinTemp dataset.y=MaxTemp
name: csv
path: null
