import lit.formats

config.name = "Toy"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = __file__.removesuffix("/lit.cfg.py")
config.test_exec_root = lit_config.params["build"] + "/test"
config.environment["PATH"] = "{build}:{tools}".format(**lit_config.params)
