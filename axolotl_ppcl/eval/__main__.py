from axolotl_ppcl.cli.evaluate import command

command()
