spillway_test(core SOURCES fake.c simulation.c LIBRARIES test_actor spillway_objects)
