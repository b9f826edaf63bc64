from jaxrl_fa.cli import main

main()
