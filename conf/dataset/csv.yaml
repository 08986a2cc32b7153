# Your own table, as text, a workbook, Parquet or NumPy: dataset=csv dataset.path=days.csv dataset.x=MinTemp dataset.y=MaxTemp
name: csv
path: null
