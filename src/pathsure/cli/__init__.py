"""Arguments in, one public function, one renderer out."""
