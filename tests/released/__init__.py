"""What released versions promised. Add to these expectations; never change or remove one.

They are fixed data, and reach nnexec only through its public names. Growth passes: a new name, a
new optional argument after the old ones or by keyword, a new JSON key.
"""
