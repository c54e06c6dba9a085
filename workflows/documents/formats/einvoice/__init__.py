"""Chinese electronic invoices: OFD files, and the XML in which they are also issued."""
