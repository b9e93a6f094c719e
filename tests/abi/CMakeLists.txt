spillway_pytest(abi .)
