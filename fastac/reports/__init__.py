"""What people read: text, figures, HTML and exports."""
