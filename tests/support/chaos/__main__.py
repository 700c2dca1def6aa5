from support.chaos.campaign import main

main()
