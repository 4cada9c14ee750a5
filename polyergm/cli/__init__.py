"""The polyergm command."""
