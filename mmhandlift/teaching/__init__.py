"""What the bundled weights learn from: MediaPipe's networks, and the labels that they give."""
