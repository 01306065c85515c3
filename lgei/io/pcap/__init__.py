"""Packet captures: pcap, pcapng and bare payloads."""
