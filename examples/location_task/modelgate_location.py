"""Adds `task: location` to modelgate, for models that predict a point on the Earth."""

import math

import numpy as np

from modelgate import Argument, Domain, Metric, Role, Task, mean_of, share_of, task

EARTH_RADIUS_KM = 6371.0088
LATITUDES, LONGITUDES = Domain(-90, 90), Domain(-180, 180)


def distance(latitude, longitude, predicted_latitude, predicted_longitude):
    """In km, by the haversine formula. Each argument is a NumPy array of degrees."""
    start, end = np.radians(latitude), np.radians(predicted_latitude)
    east = np.radians(predicted_longitude - longitude)
    haversine = np.sin((end - start) / 2) ** 2 + np.cos(start) * np.cos(end) * np.sin(east / 2) ** 2
    # For points on opposite sides of the Earth, rounding can give a little more than 1.
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def is_within(latitude, longitude, predicted_latitude, predicted_longitude, km):
    return distance(latitude, longitude, predicted_latitude, predicted_longitude) <= km


@task
class Location(Task):
    name = "location"
    truths = {
        "latitude": Role("The column of true latitudes, in degrees.", domain=LATITUDES),
        "longitude": Role("The column of true longitudes, in degrees.", domain=LONGITUDES),
    }
    outputs = {
        "predicted_latitude": Role("The column of predicted latitudes.", domain=LATITUDES),
        "predicted_longitude": Role("The column of predicted longitudes.", domain=LONGITUDES),
    }
    metrics = [
        Metric(
            "mean_distance",
            "The mean distance from the true point to the predicted one, in km.",
            measure=mean_of(distance),
            direction="lower",
            limits=(0, math.inf),
        ),
        Metric(
            "within_km",
            "The share of predictions that are at most this far from the true point.",
            measure=share_of(is_within),
            direction="higher",
            limits=(0, 1),
            arguments=[Argument("km", domain=Domain(0), required=True)],
        ),
    ]
