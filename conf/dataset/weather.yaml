# Seattle's daily temperatures in Celsius, 2012 to 2015 (NOAA).
name: weather
path: bundled:weather.csv
x: MinTemp
y: MaxTemp
