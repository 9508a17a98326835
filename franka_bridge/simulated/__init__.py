"""A stand-in for the robot on loopback: franky-sim's servers, in front of the scene in MuJoCo."""
