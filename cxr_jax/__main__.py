from cxr_jax.cli import main

main()
