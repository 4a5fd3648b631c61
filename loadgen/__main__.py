from loadgen.main import main

main()
