"""The built-in twins of Gymnasium's classic control problems, as a set for trials."""

from fastac.models import control

Pendulum, CartPole = control.PendulumV1, control.CartPoleV1
MountainCar, Acrobot = control.MountainCarV0, control.AcrobotV1
MountainCarContinuous = control.MountainCarContinuousV0
