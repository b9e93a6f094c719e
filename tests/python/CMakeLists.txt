spillway_pytest(python .)
