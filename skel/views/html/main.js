byId("drawn").hidden = false;
showCharts();
showNodes();
showPods();
byId("status").remove();
