from speed.run import main

main()
